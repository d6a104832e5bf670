"""The bytes of docs/format.md. Knows no codec."""
