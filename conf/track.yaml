defaults: [tracker, track_output, _self_]

output: ???          # the folder for the results
start: null          # the first frame to track
end: null            # the first frame not to track
