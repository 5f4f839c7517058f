"""Decision models behind one interface: given, loaded from a file, or trained here."""
