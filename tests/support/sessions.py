"""Switching between the Spark sessions of the shared JVM."""

from pyspark.sql import SparkSession


def activate_session(session):
    """Make `session` the active and the default session, in the JVM and in Python."""
    session._jvm.SparkSession.setActiveSession(session._jsparkSession)
    session._jvm.SparkSession.setDefaultSession(session._jsparkSession)
    SparkSession._instantiatedSession = SparkSession._activeSession = session
