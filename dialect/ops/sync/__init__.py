"""Thread ids, and the ops by which threads synchronise."""
