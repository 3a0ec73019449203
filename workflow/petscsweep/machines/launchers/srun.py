from petscsweep.machines.launchers.base import Launcher
from petscsweep.machines.site import Layout, Site


class Srun(Launcher):
    variable_prefixes = ("SLURM_",)

    def arguments(self, site: Site, layout: Layout, env_names: tuple[str, ...]) -> list[str]:
        # -c is always given, because Slurm 22.05 does not pass the job's on to srun.
        line = ["srun", f"-n{layout.ranks}", f"-N{layout.nodes}", f"-c{layout.cores_per_rank}"]
        if not layout.gpus:
            line += [f"--ntasks-per-node={layout.ranks_per_node}"]
        elif site.gpu_binding == "wrapper":
            line += [f"--ntasks-per-node={layout.ranks_per_node}", f"--gpus-per-node={site.gpus_per_node}"]
            line += ["--gpu-bind=none", "--cpu-bind=cores", "--distribution=block:block"]
        else:
            # Without --gpus-per-node, srun takes the job's, and starts ranks for all of them whatever -n says.
            line += [f"--gpus-per-node={layout.gpus_per_node}", f"--ntasks-per-gpu={layout.ranks_per_gpu}"]
            if site.gpu_binding == "closest" and layout.gpus_per_node == site.gpus_per_node:
                # Block distribution lets ranks straddle L3 regions, and then some GPUs get none.
                line += ["--gpu-bind=closest", "--distribution=block:cyclic"]
            else:
                line += [f"--gpu-bind=single:{layout.ranks_per_gpu}"]
        return [*line, "--kill-on-bad-exit=1"]
