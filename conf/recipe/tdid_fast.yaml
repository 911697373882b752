_target_: coinkeras.jobs.recipes.tdid_fast.proposal_task
more_data: []  # additional source directories for copy-paste: [DAVIS,multiview]
scene: 256  # pixels
targets: 4
views: 2
validation_scenes: 100
