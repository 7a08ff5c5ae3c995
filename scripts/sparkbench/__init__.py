"""The bucket job on a Spark cluster of two executors. The tests run it too, at a smaller size."""
