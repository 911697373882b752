_target_: coinkeras.jobs.recipes.tdid_correlation.build_correlation_task
more_data: []  # additional source directories for generated scenes: [salient,objects]
scene: 320  # pixels
targets: 4
views: 2
validation_scenes: 40
