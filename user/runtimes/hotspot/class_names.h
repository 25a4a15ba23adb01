/* Names of Java classes that are the same in every run. */
#pragma once

/* In place, turns "java/lang/String" into "java.lang.String", and drops the counters, addresses and random
 * letters that the names of generated classes have. */
void java_class_name_tidy(char *name);
