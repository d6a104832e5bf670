"""A second look at a finished file: who still shows in its public picture?"""

DEFAULT_MODEL = "detr-resnet-50"
