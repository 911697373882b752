_target_: coinkeras.jobs.recipes.tdid_thesis.thesis_task
more_data: []  # additional source directories for copy-paste: [DAVIS,multiview]
scene: 512  # pixels
targets: 3
views: 2
easy: false  # true: objects are large and upright
cached_scenes: 0  # if not 0, train on the cached backbone features of this many scenes
validation_scenes: 40
all_anchors: false  # false: the loss counts a random 300 anchors per pair
backbone_rate: null  # if set, a factor on each backbone filter's rate, relative to its magnitude
