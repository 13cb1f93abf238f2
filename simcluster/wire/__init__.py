"""Messages generated from protos/, and the codecs between them and Python values."""
