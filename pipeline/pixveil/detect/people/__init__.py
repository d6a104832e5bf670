"""Works out who is who in a whole clip, once its regions are known.

Hiding needs generous boxes, and forgives a track that changes person. A disclosure needs tight
boxes, and forgives no such change. So the regions are searched again, closely:

    closeups -> sightings -> tracklets -> joining -> paths -> assembly
"""
