#!/bin/bash
#SBATCH --job-name=hpcdiff-bench
#SBATCH --time=60
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=1

set -e
export OMP_NUM_THREADS=1
SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-$(hpcdiff doctor --srun-mpi)}
export SLURM_MPI_TYPE
hpcdiff bench -o scaling
