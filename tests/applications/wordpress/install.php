<?php
// Installs a blog with no posts. Its argument is JSON: the timezone, the authors and the tags.
define('WP_INSTALLING', true);
require __DIR__ . '/config.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

$site = json_decode($argv[1]);
wp_install('Catalogue', 'admin', 'admin@site.example', true);
update_option('timezone_string', $site->timezone);
$wp_rewrite->set_permalink_structure('/%postname%/');
delete_option('rewrite_rules');
foreach (get_posts(['post_type' => 'any', 'post_status' => 'any']) as $sample) {
    wp_delete_post($sample->ID, true);
}
foreach ($site->authors as $author) {
    wp_create_user($author, wp_generate_password());
}
foreach ($site->tags as $tag) {
    wp_insert_term($tag, 'post_tag');
}
