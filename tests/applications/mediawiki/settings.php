<?php
// What the installer wrote, with nothing kept in the system's folders and no calls home.
require getenv('HOME') . '/LocalSettings.php';

$wgCacheDirectory = getenv('HOME') . '/cache';
$wgDBerrorLog = false;
$wgDebugLogGroups = [];
// A zone with no summer time, since MediaWiki shows visitors every time at today's offset.
$wgLocaltimezone = 'Asia/Kolkata';
$wgInvalidateCacheOnLocalSettingsChange = false;
// These would outlast a reset of the database.
$wgMainCacheType = $wgParserCacheType = CACHE_NONE;

$wgPingback = false;
$wgUseInstantCommons = false;
$wgEnableEmail = false;
$wgJobRunRate = 0;
