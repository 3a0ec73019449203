extends: frontier
name: crusher
description: OLCF. Frontier's test system, with the same nodes.
source: https://github.com/olcf/olcf-user-docs (systems/crusher_quick_start_guide.rst)
retired: 2024-04-12
limits:
  - {max_nodes: 8, wall_time: 8h}
  - {max_nodes: 64, wall_time: 4h}
  - {max_nodes: 160, wall_time: 2h}
queues: {}
max_jobs: 20
