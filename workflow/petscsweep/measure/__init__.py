"""From a run's log to its time, and to whether it solved its problem. Nothing here touches a file."""
