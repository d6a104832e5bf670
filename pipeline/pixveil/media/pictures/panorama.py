"""The GPano tags that make a viewer show a photo as a sphere, apart from the rest of its XMP."""

import re
from xml.etree import ElementTree

_NAMESPACE = "http://ns.google.com/photos/1.0/panorama/"
_NUMBER = r"[+-]?[0-9]{1,9}(\.[0-9]{1,20})?"
_PROJECTION = {
    "ProjectionType": "equirectangular|cylindrical|rectilinear",
    "UsePanoramaViewer": "true|false",
    "FullPanoWidthPixels": _NUMBER,
    "FullPanoHeightPixels": _NUMBER,
    "CroppedAreaImageWidthPixels": _NUMBER,
    "CroppedAreaImageHeightPixels": _NUMBER,
    "CroppedAreaLeftPixels": _NUMBER,
    "CroppedAreaTopPixels": _NUMBER,
    "PosePitchDegrees": _NUMBER,
    "PoseRollDegrees": _NUMBER,
}
# A compass heading helps to find where a photo was taken.
_HEADINGS = {
    "PoseHeadingDegrees": _NUMBER,
    "InitialViewHeadingDegrees": _NUMBER,
    "InitialViewPitchDegrees": _NUMBER,
    "InitialViewRollDegrees": _NUMBER,
    "InitialHorizontalFOVDegrees": _NUMBER,
}


def projection(xmp: bytes, *, headings: bool) -> bytes | None:
    """New XMP that holds only known tags with well-formed values; None for an ordinary photo."""
    if _NAMESPACE.encode() not in xmp:
        return None
    try:
        root = ElementTree.fromstring(xmp.strip(b"\0 \r\n"))
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    values: dict[str, str] = {}
    for element in root.iter():  # RDF writes a property as an element or as an attribute.
        values |= {element.tag: element.text or "", **element.attrib}
    kept = {}
    for name, pattern in (_PROJECTION | _HEADINGS if headings else _PROJECTION).items():
        value = values.get(f"{{{_NAMESPACE}}}{name}", "").strip()
        if re.fullmatch(pattern, value, re.IGNORECASE):
            kept[name] = value
    if not kept:
        return None
    attributes = " ".join(f'GPano:{name}="{value}"' for name, value in kept.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:GPano="{_NAMESPACE}" {attributes}/>'
        '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()
