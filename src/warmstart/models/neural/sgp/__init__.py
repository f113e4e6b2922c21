"""SGP: social pre-training, Gaussian-mixture distillation, fine-tuning. `docs/sgp.md` lists our departures."""
