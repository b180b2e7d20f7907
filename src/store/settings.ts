/** A server's settings can change under an open connection, so they are verified again after this long. */
export const settingsLastMs = 5000;
