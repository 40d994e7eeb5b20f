#!/bin/bash
#SBATCH --job-name=hpcdiff-train
#SBATCH --time=60
#SBATCH --nodes=64
#SBATCH --ntasks-per-node=16
#SBATCH --requeue
#SBATCH --open-mode=append

set -e

status=0
OMP_NUM_THREADS=1 HPCDIFF_RANKS=1024 srun \
    "$(command -v python3)" -m hpcdiff train data.h5 -o model.h5 --resume --max-time 3300s || status=$?
if [ "$status" -eq 75 ]; then  # Stopped early, with its work saved.
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
