"""What passes between a client and the subject: carried byte for byte, and read afterwards."""
