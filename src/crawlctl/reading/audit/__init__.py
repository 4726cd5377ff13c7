"""What is noted of each HTML page as it is crawled, for warnings and the report."""
