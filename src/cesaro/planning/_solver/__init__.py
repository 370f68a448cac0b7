"""The methods behind `cesaro.solve`."""
