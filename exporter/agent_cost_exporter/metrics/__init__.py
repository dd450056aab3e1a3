"""What is exported, and how it reaches Prometheus and OTLP."""
