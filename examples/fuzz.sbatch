#!/bin/sh
# One campaign across a Slurm cluster. Give it the arguments that you would give slime-pt:
#
#     sbatch --ntasks=64 fuzz.sbatch -i seeds -o /shared/out -- ./target @@
#
# Every node must see slime-pt, the target and the output directory at the same paths. Each task
# is one instance. A job that is requeued, or submitted again, goes on where it stopped.
#
#SBATCH --job-name=slime-pt
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
exec srun --label slime-pt "$@"
