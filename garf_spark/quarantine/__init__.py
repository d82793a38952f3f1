"""Row checks, and the rows that still have a defect."""
