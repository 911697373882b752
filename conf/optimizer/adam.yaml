kind: adam
