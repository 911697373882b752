"""The local web page of `coinkeras annotate`: its server, and the files in static/."""
