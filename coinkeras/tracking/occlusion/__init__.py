"""Which object owns a pixel, when several objects of a session touch or overlap."""
