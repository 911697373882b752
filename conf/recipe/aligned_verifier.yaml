_target_: coinkeras.jobs.recipes.tdid_correlation.build_verifier_task
more_data: []  # additional source directories for generated scenes: [salient,objects]
proposer: ""  # a run of tdid_correlation
scene: 320  # pixels
targets: 4
views: 2
validation_scenes: 40
