#!/bin/sh
# Writes this folder's batch scripts into the current one. Start from these lines to make your own.
set -e

hpcdiff job slurm --ranks-per-node 2 --time 1h -o train.sbatch \
    --setup '[ -e data.h5 ] || hpcdiff generate sbm --blocks 1000 --cascades 30000 -o data.h5' \
    -- hpcdiff train data.h5 -o model.h5

hpcdiff job slurm --ranks-per-node 2 --time 1h -o sweep.sbatch \
    -- hpcdiff sweep jobs/sweep.toml -o sweep.h5

hpcdiff job slurm --ranks-per-node 2 --time 1h -o scaling.sbatch \
    -- hpcdiff bench -o scaling

hpcdiff job slurm --blue-gene --nodes 64 --time 1h -o train-bluegene.sbatch \
    -- python3 -m hpcdiff train data.h5 -o model.h5

hpcdiff job cobalt --nodes 512 --time 1h -o train-bluegene.cobalt \
    -- python3 -m hpcdiff train data.h5 -o model.h5

hpcdiff job loadleveler --nodes 64 --time 1h -o train-bluegene.ll \
    -- python3 -m hpcdiff train data.h5 -o model.h5
