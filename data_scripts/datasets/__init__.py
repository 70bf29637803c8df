"""The data sets behind `catalogue`: how they are fetched, stored and read. Also a user's folder."""
