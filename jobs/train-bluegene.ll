#!/bin/bash
# @ job_name = hpcdiff-train
# @ job_type = bluegene
# @ bg_size = 64
# @ wall_clock_limit = 01:00:00
# @ output = $(job_name).$(jobid).out
# @ error = $(job_name).$(jobid).out
# @ queue

set -e

status=0
runjob --np 1024 --ranks-per-node 16 --envs OMP_NUM_THREADS=1 --envs HPCDIFF_RANKS=1024 \
    : "$(command -v python3)" -m hpcdiff train data.h5 -o model.h5 --resume --max-time 3300s || status=$?
if [ "$status" -eq 75 ]; then  # Stopped early, with its work saved.
    echo "hpcdiff: not finished; submit this script again to continue" >&2
fi
exit "$status"
