"""The words that every layer shares: readings, records, stations, time, errors."""
