"""Selection of Java, jars and default confs, and the start of the SparkSession."""
