"""SGP pre-trains on friendships, distils by Gaussian mixtures, and fine-tunes. `docs/sgp.md` lists our departures."""
