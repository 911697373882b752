architecture: tdid_verifier
grid: 6  # patches of 14 pixels along each edge of a view
