"""Keys, key derivation, records and the three modes. Knows no codec; docs/format.md is its spec."""
