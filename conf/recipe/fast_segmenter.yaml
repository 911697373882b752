_target_: coinkeras.jobs.recipes.fast_segmenter.task
sets: [.]  # datasets under data.root
coins: null  # a directory of RGBA coin images under data.root
rendered: 0.0  # fraction of episodes with a rendered planar object
