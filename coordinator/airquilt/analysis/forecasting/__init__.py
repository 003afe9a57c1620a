"""This package forecasts every site, hours ahead, with 90% intervals. See docs/forecasts.md."""

from airquilt.analysis.forecasting.backtesting import Backtest, Skill, backtest
from airquilt.analysis.forecasting.methods import METHODS, Forecast, forecast

__all__ = ["METHODS", "Backtest", "Forecast", "Skill", "backtest", "forecast"]
