"""What a job keeps on disk: run folders and shards."""
