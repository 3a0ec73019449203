name: pbs
description: Any PBS cluster. Extend it with cores_per_node and gpus_per_node.
source: https://github.com/openpbs/openpbs (doc/man1/qsub.1B)
scheduler: pbs
launcher: mpiexec
mpi: mpich
max_wall_time: 2h
