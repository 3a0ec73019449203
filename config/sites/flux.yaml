name: flux
description: Any Flux cluster. Extend it with cores_per_node and gpus_per_node.
source: https://github.com/flux-framework/flux-core (doc/man1/flux-batch.rst)
scheduler: flux
launcher: flux
max_wall_time: 2h
