"""From records to a verdict, a page, JSON and JUnit."""
