<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>thresher</ShortName>
  <Description>Search everything that thresher has collected</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image type="image/svg+xml">{{ base }}/static/icon.svg</Image>
  <Url type="text/html" method="get" template="{{ base }}/search?q={searchTerms}"/>
  <Url type="application/json" method="get" template="{{ base }}/api/search?q={searchTerms}"/>
</OpenSearchDescription>
