-- Send each CT series on to Hilum, once Orthanc has had no image of it for StableAge seconds.
function OnStableSeries(seriesId, tags)
  if tags["Modality"] == "CT" then
    RestApiPost("/modalities/hilum/store", DumpJson({Resources = {seriesId}, Synchronous = false}, true))
  end
end
