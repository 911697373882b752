kind: sgd
