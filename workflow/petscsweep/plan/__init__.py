"""From a study and a snapshot to the jobs that would do what is missing. Nothing here touches a file."""
