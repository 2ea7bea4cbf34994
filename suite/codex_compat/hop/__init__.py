"""The hop between a client and the subject: relayed byte for byte, and read afterwards."""
