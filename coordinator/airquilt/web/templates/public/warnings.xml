<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="{{ language }}">
  <id>{{ address }}/warnings.atom</id>
  <title>{{ name }}: {{ t.warning.feed }}</title>
  <subtitle>{{ t.about.short }} {{ t.language.machine_translated }}</subtitle>
  <link rel="self" href="{{ address }}/warnings.atom?lang={{ language }}"/>
  <link href="{{ address }}?lang={{ language }}"/>
  <author><name>{{ name }}</name></author>
  <rights>{{ contents.credit }}</rights>
  <updated>{{ updated }}</updated>
  {%- for warning in contents.warnings %}
  {%- set pollutants %}{% for each in warning.pollutants %}{{ t.pollutant.get(each, each) }}{{ ", " if not loop.last }}{% endfor %}{% endset %}
  <entry>
    <id>{{ address }}/warnings.atom#{{ warning.day }}{{ "-withdrawn" if warning.withdrawn }}</id>
    <title>{{ t.warning["withdrawn" if warning.withdrawn else "title"].format(day=warning.day) }}</title>
    <link href="{{ address }}?lang={{ language }}"/>
    <updated>{{ warning.updated }}</updated>
    {%- if not warning.withdrawn %}
    <summary>{{ t.warning.text.format(pollutants=pollutants, limits=warning.limits) }}{{ " " ~ t.headline.uncorrected if warning.uncorrected }}</summary>
    {%- endif %}
  </entry>
  {%- endfor %}
</feed>
