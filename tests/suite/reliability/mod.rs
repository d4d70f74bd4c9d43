//! Kills, full disks, limits, and files as people save them.
