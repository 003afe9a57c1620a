"""Forecasts for every site, hours ahead, with 90% intervals. See docs/forecasts.md."""

from airquilt.analysis.forecasting.ahead import METHODS, Forecast, forecast
from airquilt.analysis.forecasting.hindsight import Backtest, Skill, backtest

__all__ = ["METHODS", "Backtest", "Forecast", "Skill", "backtest", "forecast"]
