"""Keeps secrets out of messages and logs, and out of the environment of child processes."""

import re

SECRET_VARIABLES = frozenset(
    {
        "PIXVEIL_PASSPHRASE",
        "PIXVEIL_CAMERA",  # An address can hold a login.
        "PIXVEIL_CAMERA_USER",  # A name on its own may be a token.
        "PIXVEIL_CAMERA_PASSWORD",
        "PIXVEIL_PUBLISH",
        "PIXVEIL_PUBLISH_USER",
        "PIXVEIL_PUBLISH_PASSWORD",
    }
)

_BECH32 = "[02-9AC-HJ-NP-Z]"
# A line break may have been escaped by repr(), or quoted by a mail program. A shell turns it
# into a space, after which only what looks like a key is taken, so that the sentence survives.
_NEXT_PIECE = rf"""(?:
    [ \t]* \\{{0,2}} (?:[\r\n]|\\[rn]) (?:[\s>]|\\[rnt])* [\w-]+
  | [ \t]+ (?: 1?{_BECH32}+ (?![\w-]) | [A-Za-z0-9]{{16}}[\w-]* )
)"""
SECRET_TEXT = re.compile(
    rf"""-----BEGIN[ A-Z]{{0,20}}PRIVATE[ ]KEY----- (?s:.*?) (?: -----END[ A-Z]{{0,32}}----- | \Z )
    | (?:
        # The prefix alone is no secret, and hints name it.
        (?i:AGE-SECRET-KEY-) (?: [\w-]+ | {_NEXT_PIECE} )
      | (?i:AGE-PLUGIN-) [\w.+-]{{1,64}}? - (?: 1[\w-]* | (?=[\s\\]) {_NEXT_PIECE} )
        # A key whose prefix is mistyped or cut.
      | \S{{0,32}} (?i: KEY-(?:PQ-)?1[a-z0-9]{{40,}} )
        # A later line of a key, on its own. Numbers, hexadecimal and file names are not.
      | (?<![A-Z0-9]) (?=(?:\d*[A-Z]){{8}}) (?![0-9A-F]+\b) 1?{_BECH32}{{20,}} (?![\w/]|\.\w)
    ) {_NEXT_PIECE}*""",
    re.VERBOSE,
)
"""An age or SSH secret key, or much of one, typed where it does not belong."""


def redact(text: str) -> str:
    return SECRET_TEXT.sub("(a secret key)", text)
