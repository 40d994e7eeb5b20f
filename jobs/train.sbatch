#!/bin/bash
#SBATCH --job-name=hpcdiff-train
#SBATCH --time=60
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

set -e
[ -e data.h5 ] || hpcdiff generate sbm --blocks 1000 --cascades 30000 -o data.h5
export OMP_NUM_THREADS=1
SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-$(hpcdiff doctor --srun-mpi)}
export SLURM_MPI_TYPE

status=0
srun --cpus-per-task=1 --cpu-bind=cores --kill-on-bad-exit=0 --wait=120 \
    hpcdiff train data.h5 -o model.h5 --resume || status=$?
if [ "$status" -eq 75 ]; then  # Stopped early, with its work saved.
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
