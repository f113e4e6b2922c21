"""This package limits the threads that work may use here, and sends tasks to a cluster's workers."""
