"""This package forecasts every site, hours ahead, with 90% intervals. See docs/forecasts.md."""

from airquilt.analysis.forecasting.backtesting import Backtest, Skill, backtest
from airquilt.analysis.forecasting.methods import METHODS, Forecast, Forecaster, forecast, learn_weather

__all__ = ["METHODS", "Backtest", "Forecast", "Forecaster", "Skill", "backtest", "forecast", "learn_weather"]
