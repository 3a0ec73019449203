"""From a plan to job scripts, and from those to jobs that are submitted and watched."""
